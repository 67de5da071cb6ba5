#pragma once

#include "../xrt/xrt_uuid.h"
