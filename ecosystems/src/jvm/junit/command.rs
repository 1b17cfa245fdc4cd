//! The command lines of Maven, Gradle and JUnit's console launcher.

use bstr::BString;

use crate::shared::command::KeptWords;
use crate::shared::command::StartingPoint;
use crate::shared::command::flags::Takes::{Matching, Maybe, Nothing, One};
use crate::shared::command::flags::Treatment::{Filters, Reports, Stays};
use crate::shared::command::flags::{Part, Style, Syntax, strip};
use crate::shared::paths::file_name;

const MAVEN_WRAPPER: &[&str] = &["maven-wrapper.properties", "MavenWrapperMain"];

/// A property has its value attached, or none.
pub const MAVEN: Syntax = Syntax {
    style: Style::Words,
    is_greedy: false,
    flags: &[
        (
            Filters,
            Nothing,
            "-Dtest -Dit.test -Dgroups -DexcludedGroups -Dsurefire.includes -Dsurefire.excludes
             -Dsurefire.includesFile -Dsurefire.excludesFile -Dfailsafe.includesFile
             -Dfailsafe.excludesFile -N --non-recursive",
        ),
        (Reports, One, "-l --log-file"),
        (Reports, Maybe("auto|always|never"), "--color"),
        (
            Reports,
            Nothing,
            "-q --quiet -B --batch-mode -e --errors -X -V --show-version -ntp --no-transfer-progress
             -fae --fail-at-end -ff --fail-fast -fn --fail-never -Dmaven.test.failure.ignore
             -DfailIfNoTests -Dsurefire.failIfNoSpecifiedTests -Dfailsafe.failIfNoSpecifiedTests
             -Dstyle.color -DtrimStackTrace",
        ),
        (Stays, One, "-D --define -P -pl --projects -f --file -s --settings -T --threads"),
        (Stays, Nothing, "-D* -P* -o --offline -U -am --also-make -amd"),
    ],
};

pub const GRADLE: Syntax = Syntax {
    style: Style::Words,
    is_greedy: false,
    flags: &[
        (Filters, One, "--tests"),
        (Filters, Matching(":*test|:*Test|:*Tests"), "--exclude-task"),
        (Reports, One, "--console --warning-mode"),
        (
            Reports,
            Nothing,
            "-q --quiet -w --warn -i --info -d --debug -s --stacktrace -S --full-stacktrace
             --continue --fail-fast --rerun --rerun-tasks --daemon --no-daemon --scan --no-scan
             --build-cache --no-build-cache --profile",
        ),
        (Stays, One, "-D -P -x -p --project-dir -g --gradle-user-home -I --args"),
        (Stays, Nothing, "-D* -P* --offline --parallel"),
    ],
};

/// The options of `java` that have their value in the next word.
const JAVA: Syntax = Syntax {
    style: Style::Words,
    is_greedy: true,
    flags: &[
        (
            Stays,
            One,
            "-cp -classpath --class-path -p --module-path --add-modules --add-opens --add-exports
             --add-reads --patch-module",
        ),
        (Stays, Nothing, "-D* -X* -ea* -da* -javaagent:* -server --enable-preview -jar"),
    ],
};

pub const CONSOLE: Syntax = Syntax {
    style: Style::Words,
    is_greedy: false,
    flags: &[
        (
            Filters,
            One,
            "-c --select-class -m --select-method -p --select-package -n --include-classname -N
             --exclude-classname --include-package --exclude-package -t --include-tag -T
             --exclude-tag",
        ),
        (Reports, One, "--details --details-theme --reports-dir --color-palette"),
        (Reports, Maybe("*"), "--scan-classpath --scan-class-path"),
        (
            Reports,
            Nothing,
            "--disable-banner --disable-ansi-colors --single-color --fail-if-no-tests",
        ),
        (Stays, One, "-cp --classpath --class-path --config"),
    ],
};

pub fn kept_words(program: &[u8], words: &[BString], start: &StartingPoint) -> Option<KeptWords> {
    let is_wrapper = |name: &str, signs: &[&str]| {
        file_name(program) == name.as_bytes() && start.starts_wrapper(program, signs)
    };
    if start.starts(program, "mvn", &["classworlds"]) || is_wrapper("mvnw", MAVEN_WRAPPER) {
        Some(maven(words))
    } else if start.starts(program, "gradle", &["org.gradle.", "gradle-cli-main"])
        || is_wrapper("gradlew", &["gradle-wrapper.jar"])
    {
        Some(strip(&GRADLE.parse(words), Stays))
    } else {
        start.starts(program, "java", &[]).then(|| console(words))?
    }
}

/// Without `-am`, a module gets the others from the local repository, which is another build.
fn maven(words: &[BString]) -> KeptWords {
    let mut parts = MAVEN.parse(words);
    let makes_others = parts.iter().any(|it| it.is("-am --also-make"));
    for part in parts.iter_mut().filter(|it| it.is("-pl --projects -am --also-make")) {
        if let (Part::Flag { treatment, .. }, true) = (part, makes_others) {
            *treatment = Filters;
        }
    }
    strip(&parts, Stays)
}

/// `words` are those of `java`.
fn console(words: &[BString]) -> Option<KeptWords> {
    let parts = JAVA.parse(words);
    let (flags, rest) =
        parts.split_at(parts.iter().position(|it| !matches!(it, Part::Flag { .. }))?);
    let main = rest[0].word()?;
    let is_console = match flags.iter().any(|flag| flag.is("-jar")) {
        true => file_name(main).starts_with(b"junit-platform-console"),
        false => main == "org.junit.platform.console.ConsoleLauncher",
    };
    let start = 1 + flags.iter().map(|flag| flag.words().len()).sum::<usize>();
    is_console.then(|| KeptWords::after(words, start, |rest| strip(&CONSOLE.parse(rest), Stays)))
}
