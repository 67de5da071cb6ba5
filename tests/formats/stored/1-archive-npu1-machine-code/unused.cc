extern "C" int defined_nowhere();
extern "C" int never_called() { return defined_nowhere(); }
