//! One thing that can be asked of a class path. A recording keeps each with the digest of its answer.

use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Question {
    pub part: Part,
    /// A class as `shop/Cart`, a resource or a library. Some parts have more after a line break.
    pub subject: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Part {
    /// Which folders and libraries it has, in their order.
    Places,
    Library,
    /// Who has each of some names that were looked for.
    Sought,
    Resource,
    Exists,
    Size,
    Listing,
    /// What matters of a class to code that merely names it. It may be gone.
    Loaded,
    /// The same, for a class that was asked for by its name.
    Named,
    /// What decides which code runs for its objects.
    Dispatch,
    /// The method's name and descriptor follow the class.
    Method,
    AllMethods,
    /// What a runner or a framework acts on: annotations, and the members that have any, but for tests.
    Fixtures,
    Header,
    Fields,
    Methods,
    Constructors,
}

/// Each with its stored word, and what to say around the subject where the answer differs.
const PARTS: [(Part, &str, &str); 17] = [
    (Part::Places, "places", "the class path has other folders or libraries"),
    (Part::Library, "library", "the library {} changed"),
    (Part::Sought, "sought", "the class path has gained or lost something that was looked for"),
    (Part::Resource, "resource", "{} changed on the class path"),
    (Part::Exists, "exists", "{} came or went on the class path"),
    (Part::Size, "size", "{} changed in size on the class path"),
    (Part::Listing, "listing", "a name came or went in /{} on the class path"),
    (Part::Loaded, "loaded", "the class {} has other supertypes or modifiers"),
    (Part::Named, "named", "the class {} is gone, or has other supertypes or modifiers"),
    (Part::Dispatch, "dispatch", "the class {} is gone, or overrides other methods"),
    (Part::Method, "method", "the method {} changed"),
    (Part::AllMethods, "code", "the code of the class {} changed"),
    (Part::Fixtures, "fixtures", "the annotations of the class {} or of its members changed"),
    (Part::Header, "header", "the class {} shows another header to reflection"),
    (Part::Fields, "fields", "the class {} shows other fields to reflection"),
    (Part::Methods, "methods", "the class {} shows other methods to reflection"),
    (Part::Constructors, "constructors", "the class {} shows other constructors to reflection"),
];

impl Part {
    pub fn named(word: &str) -> Option<Self> {
        PARTS.iter().find(|it| it.1 == word).map(|it| it.0)
    }

    /// Whether its subject starts with a class.
    pub fn is_of_class(self) -> bool {
        self as u8 >= Self::Loaded as u8
    }
}

impl Question {
    pub fn new(part: Part, subject: impl Into<String>) -> Self {
        Self { part, subject: subject.into() }
    }

    pub fn parse(stored: &str) -> Option<Self> {
        let (word, subject) = stored.split_once(' ')?;
        Some(Self::new(Part::named(word)?, subject))
    }

    /// The first line of the subject, and the rest.
    pub fn split(&self) -> (&str, &str) {
        self.subject.split_once('\n').unwrap_or((&self.subject, ""))
    }

    /// For people.
    pub fn difference(&self) -> String {
        let subject = match (self.split(), self.part.is_of_class()) {
            ((class, ""), true) => class.replace('/', "."),
            ((class, method), true) => {
                format!(
                    "{}.{}",
                    class.replace('/', "."),
                    method.split('(').next().unwrap_or(method)
                )
            }
            ((name, _), false) => name.into(),
        };
        PARTS[self.part as usize].2.replace("{}", &subject)
    }
}

/// The stored form.
impl fmt::Display for Question {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", PARTS[self.part as usize].1, self.subject)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_question_survives_being_stored() {
        for (part, ..) in PARTS {
            let question = Question::new(part, "shop/Cart\nadds a line(I)V");
            assert_eq!(Question::parse(&question.to_string()), Some(question));
        }
    }
}
