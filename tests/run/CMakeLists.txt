mlptrain_test(run SOURCES checkpoint_test.cpp launcher_test.cpp migration_test.cpp LIBRARIES mlptrain_run)

# The harness stands in for the cards.
mlptrain_test(cards SOURCES cards_test.cpp LIBRARIES mlptrain_harness mlptrain_run)
