// What `buildctl profile` needs to know about a run, beyond the ETDump.
#pragma once

#include <string>

namespace runner {

// Writes JSON such as {"peak": 12345678, "features": ["dotprod"]}. The peak is the most memory, in
// bytes, that has been resident so far.
void write_report(const std::string& path);

}  // namespace runner
