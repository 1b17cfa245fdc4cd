//! The page, in a real browser.

use serde_json::json;

use super::{commits, sh, two_cases};
use crate::report::browse;

mod with_tools {
    use super::*;

    #[test]
    fn the_chart_has_a_column_for_each_commit_and_a_subject_stays_text() {
        let (project, subject) = (two_cases(), "\"><img src=x> & </details>'");
        commits(
            &project,
            &[
                ("first", "touch build.sh; echo 'ignore = [\"b\"]' > rtrace.toml"),
                (subject, "echo >> test.sh"),
                ("no build", "echo false > build.sh"),
                ("planted", "echo > build.sh; echo bad > b"),
            ],
        );
        sh(&project, "rtrace replay -o ../page.html --setup 'sh build.sh' -- sh test.sh").exits(0);
        // The page allows no script, not even a visitor's.
        project.sh("grep -v \"default-src 'none'\" ../page.html > ../open.html; ! cmp ../page.html ../open.html");
        let seen = browse(
            &project,
            "../open.html",
            "const height = (part) => part.getBoundingClientRect().height;
             return {
               selected: all('#chart .selected').map((bar) => height(bar) / height(bar.parentNode)),
               columns: all('#chart a').map((it) => it.className + it.querySelectorAll('.miss').length),
               subjects: all('#chart a').map((it) => all(it.hash + ' summary')[0].textContent.slice(8)),
               misses: texts('.misses li'),
               foreign: all('img').length + performance.getEntriesByType('resource').length,
             };",
        );
        let expected = json!({
            "selected": [1, 0, 0],
            "columns": ["skipped0", "broken0", "skipped1"],
            "subjects": [subject, "no build", "planted"],
            "misses": ["b: it used b, which changed"],
            "foreign": 0,
        });
        assert_eq!(seen, expected);
    }
}
