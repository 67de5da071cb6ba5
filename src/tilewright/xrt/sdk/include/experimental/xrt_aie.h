#pragma once

#include "../xrt/xrt_aie.h"
