// A model's columns, as its file describes them.
#pragma once

#include "features/schema.hpp"
#include "model/json.hpp"

namespace mlptrain {

Json schema_fields(const Schema& schema);
Schema schema_of(const Json& json);  // Throws InputError or Json::exception.

}  // namespace mlptrain
