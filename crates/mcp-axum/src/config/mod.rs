//! What the user has declared, as plain data: limits, settings, and each entry's specification.

#[macro_use]
mod setters;

mod limits;
mod oversight;
mod settings;
mod spec;
mod view;

pub use limits::Limits;
pub(crate) use limits::{CallLimits, JsonLimits, Overrides, Work};
pub(crate) use oversight::{Consent, Oversight};
pub use setters::define_limits;
pub use settings::ReplyMode;
pub(crate) use settings::Settings;
pub use spec::TaskSupport;
pub(crate) use spec::{Arguments, Kind, SearchRole, Spec, TaskUse};
pub use view::{Permission, View};
