//! Makes chosen disk operations of this thread's restore fail.

use std::cell::RefCell;
use std::io;

/// Is given each operation's number, and says whether it fails.
type Fault = Box<dyn FnMut(usize) -> bool>;

thread_local!(static FAULT: RefCell<Option<(usize, Fault)>> = const { RefCell::new(None) });

pub(crate) fn next_operation() -> io::Result<()> {
    let fails = FAULT.with_borrow_mut(|fault| {
        fault.as_mut().is_some_and(|(count, fails)| {
            *count += 1;
            fails(*count - 1)
        })
    });
    if fails { Err(io::Error::other("injected fault")) } else { Ok(()) }
}

pub(super) fn with<T>(fails: impl FnMut(usize) -> bool + 'static, run: impl FnOnce() -> T) -> T {
    FAULT.set(Some((0, Box::new(fails))));
    let result = run();
    FAULT.set(None);
    result
}
