// The intrinsics are in the prelude that every kernel sees.
#pragma once
