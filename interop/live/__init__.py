"""The live harness: Sastrugi and another engine write and read the same tables. `interop/run-live` starts it."""
