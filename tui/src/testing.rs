//! Fakes of the ports, and drawing to text, for the tests of every view.
