// Sets the core's rounding to ROUNDING_MODE.
#include "../common.h"

extern "C" void set_rounding_mode() { aie::set_rounding(aie::rounding_mode::ROUNDING_MODE); }
