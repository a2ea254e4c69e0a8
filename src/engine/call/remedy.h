#pragma once

#include "engine/call/outcome.h"

namespace convoy::engine {

// What a user can do about a reason, in sentences. Empty where nothing needs doing.
const char* remedy_for(Reason reason);
// For one that is known only by its words.
const char* remedy_for(const std::string& reason);

}  // namespace convoy::engine
