//! The HTTP layers that need no endpoint. `crate::layer` exports them.

mod arrived;
mod bearer;
mod body_limit;
mod cancel;
mod future;
mod origin;
mod sent;
mod version;

pub(crate) use arrived::arrived;
pub use bearer::{Bearer, BearerLayer};
pub(crate) use bearer::{LastCheck, hide_token};
pub use body_limit::{BodyLimit, BodyLimitLayer};
pub use cancel::{Cancel, CancelFuture, CancelLayer, Cancellation};
pub use future::ResponseFuture;
pub(crate) use future::take_ready;
pub use origin::{Origin, OriginLayer};
pub(crate) use sent::{Header, Sent};
pub use version::{Accepted, Version, VersionLayer, media_refusal, unsupported_revision};
pub(crate) use version::{check_media, check_mirrored_params, check_name_header};
