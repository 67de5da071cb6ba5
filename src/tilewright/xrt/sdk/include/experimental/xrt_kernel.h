// The path under which older releases of XRT kept this header.
#pragma once

#include "../xrt/experimental/xrt_kernel.h"
