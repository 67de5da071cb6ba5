#pragma once

#include "../xrt/xrt_graph.h"
