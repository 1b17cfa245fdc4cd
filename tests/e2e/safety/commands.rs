//! Which words of a command are context, and what compiled runners report.
