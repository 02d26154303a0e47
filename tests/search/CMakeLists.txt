# The harness stands in for the cards.
mlptrain_test(search SOURCES cards_test.cpp plans_test.cpp LIBRARIES mlptrain_harness mlptrain_search)
