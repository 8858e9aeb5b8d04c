//! Compiles the samples of the manual's page on drivers.
#![cfg(doctest)]
#![doc = include_str!("../../../docs/drivers.md")]
