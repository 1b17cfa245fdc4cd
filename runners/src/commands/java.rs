//! The flags of Maven, Gradle and the console launcher that only filter or report.

use bstr::BString;

use crate::file_name;
use crate::flags::{Essence, WordFlags};

const MAVEN: WordFlags = WordFlags {
    filters: "-Dtest -Dit.test -Dgroups -DexcludedGroups -Dsurefire.includes -Dsurefire.excludes
              -Dsurefire.includesFile -Dsurefire.excludesFile -Dfailsafe.includesFile
              -Dfailsafe.excludesFile",
    with_value: "--color -l --log-file -Dstyle.color",
    without_value: "-q --quiet -B --batch-mode -e --errors -X --debug -V --show-version -ntp
                    --no-transfer-progress -fae --fail-at-end -ff --fail-fast -fn --fail-never
                    -Dmaven.test.failure.ignore -DfailIfNoTests -Dsurefire.failIfNoSpecifiedTests
                    -Dfailsafe.failIfNoSpecifiedTests -DtrimStackTrace",
};

const GRADLE: WordFlags = WordFlags {
    filters: "--tests",
    with_value: "--console --warning-mode",
    without_value: "-q --quiet -w --warn -i --info -d --debug -s --stacktrace -S --full-stacktrace
                    --continue --fail-fast --rerun --rerun-tasks --daemon --no-daemon --scan
                    --no-scan --build-cache --no-build-cache --profile",
};

const CONSOLE: WordFlags = WordFlags {
    filters: "-c --select-class -m --select-method -p --select-package -n --include-classname -N
              --exclude-classname --include-package --exclude-package -t --include-tag -T
              --exclude-tag",
    with_value: "--details --details-theme --reports-dir --color-palette",
    without_value: "--scan-classpath --scan-class-path --disable-banner --disable-ansi-colors
                    --single-color --fail-if-no-tests",
};

pub(super) fn of(command: &[BString]) -> Option<Essence> {
    let (start, flags) = command.iter().enumerate().find_map(|(at, word)| {
        let is_console_jar = word.ends_with(b".jar")
            && file_name(word).starts_with(b"junit-platform-console")
            && command[..at].last().is_some_and(|before| before == "-jar");
        match file_name(word) {
            b"mvn" | b"mvnw" => Some((at, &MAVEN)),
            b"gradle" | b"gradlew" => Some((at, &GRADLE)),
            b"org.junit.platform.console.ConsoleLauncher" => Some((at, &CONSOLE)),
            _ => is_console_jar.then_some((at, &CONSOLE)),
        }
    })?;
    Some(flags.strip(command, start + 1))
}
