//! What the Python and Node plugins report, and what they leave as it was.
