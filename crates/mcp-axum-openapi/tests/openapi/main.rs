//! Documents go in, and the tests look at the tools and at the requests that these send.

mod aide_app;
mod bodies;
mod bounds;
mod choosing;
mod compact;
mod documents;
mod names;
mod parameters;
mod repair;
mod replies;
mod schemas;
mod security;
mod shaping;
mod slips;
mod subtypes;
mod support;
mod syntax;
mod unfit;
mod version_3_2;
