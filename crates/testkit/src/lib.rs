//! Fixtures and faulty stand-ins for Sastrugi's own tests.
