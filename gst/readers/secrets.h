// Finds the secrets that cameras and services take in the path or the query of an address.
#pragma once

#include <string>

namespace cudavision {

// What stands before the first value whose name is that of a secret. All of it, if there is none.
std::string before_named_secret(const std::string& text);

// Puts *** for the values that are named as secrets, such as that of `password=`.
std::string without_named_secrets(const std::string& text);

// The same, and also for the values of a query that are not known to be harmless.
std::string without_possible_secrets(const std::string& address);

}  // namespace cudavision
