// Part of the AIE API, all of which <aie_api/aie.hpp> provides.
#pragma once
#include <aie_api/aie.hpp>
