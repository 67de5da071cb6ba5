// Graphs and GMIO belong to the Versal parts; NPU hosts need only what this includes.
#pragma once

#include "xrt_bo.h"
