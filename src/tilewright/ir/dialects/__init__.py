"""The ops that designs are made of: `aie`, `aiex`, and the standard dialects in `std`."""
