"""The simulated NPU. It is fed by bytes alone: PDIs, instruction streams and host buffers."""
