#pragma once

#include "weft/gradcheck/probe.h"

namespace weft::checker {

// Checks first derivatives at the problem's inputs. `subject` is what messages call them, such as "gradient".
GradcheckResult check_first_order(const Problem& problem, const GradcheckOptions& options, const std::string& subject);

}  // namespace weft::checker
