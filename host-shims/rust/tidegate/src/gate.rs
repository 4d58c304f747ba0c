//! What gates of every kind share.

use crate::convert::{array_text, blank};
use crate::library::Handle;
use crate::{Library, Result, sys};
use std::sync::Arc;

pub type Gate = Arc<Handle<sys::tidegate_gate>>;

pub fn open(library: &Library, name: &str) -> Result<Gate> {
    Handle::open(library, name, sys::tidegate_gate_open, sys::tidegate_gate_close)
}

pub fn explanation(explain: impl FnOnce(*mut sys::tidegate_explanation)) -> String {
    let mut explanation = blank!(tidegate_explanation);
    explain(&mut explanation);
    array_text(&explanation.text).into()
}
