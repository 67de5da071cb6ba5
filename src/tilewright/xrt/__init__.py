"""The simulated driver, behind the Python and C++ interfaces of XRT."""
