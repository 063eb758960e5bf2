//! Snowflake as a peer of Sastrugi.
