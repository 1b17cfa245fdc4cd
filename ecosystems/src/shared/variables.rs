//! Parts of the regular expressions for code that computes the name of an environment variable.

/// A call of one of these functions, with more than a plain string.
macro_rules! computed_call {
    ($functions:literal) => {
        concat!(r"\b(", $functions, r#")\(\s*([^"'\s] | "[^"]*"\s*[+%.] | '[^']*'\s*[+%.])"#)
    };
}

/// The same for a key of one of these maps.
macro_rules! computed_key {
    ($maps:literal) => {
        concat!(r"\b(", $maps, r#")\[\s*([^"'\s] | "[^"]*"\s*[+%] | '[^']*'\s*[+%])"#)
    };
}

pub(crate) use {computed_call, computed_key};
