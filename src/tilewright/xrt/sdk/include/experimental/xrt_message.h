#pragma once

#include "../xrt/experimental/xrt_message.h"
