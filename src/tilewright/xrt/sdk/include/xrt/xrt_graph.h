// Graphs belong to the Versal parts; NPU hosts need only what this includes.
#pragma once

#include "xrt_bo.h"
#include "xrt_device.h"
#include "xrt_hw_context.h"
#include "xrt_uuid.h"
