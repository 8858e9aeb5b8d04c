//! What every page for a person has in common. The pages need no script, and load nothing from
//! another site.
//!
//! | Part | Job |
//! |---|---|
//! | [`ApprovalPage`] | Where a person approves a call, behind the app's login |
//! | [`Layout`] | The document around a page's content, and its stylesheet |
//! | [`Guard`] | Refuses agents, and forms that another site sent |
//! | [`LoginPage`] | Sends a person to the app's login, and back |
//! | [`visible`] | Shows the characters that would hide or reorder a stranger's text |
//! | [`ago`] | Says how long ago something was |
//! | [`protect`] | The headers that forbid framing and caching, also for a page that the app wrote |

#![warn(missing_docs)]

mod approval;
mod guard;
mod layout;
mod login;
mod text;

pub use approval::{ApprovalPage, InvalidUrl, Viewer};
pub use guard::{Guard, protect};
pub use layout::Layout;
pub use login::LoginPage;
pub use text::{ago, visible};
