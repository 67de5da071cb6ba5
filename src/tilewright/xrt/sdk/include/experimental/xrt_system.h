#pragma once

#include "../xrt/experimental/xrt_system.h"
