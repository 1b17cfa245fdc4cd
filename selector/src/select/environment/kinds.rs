//! The variables that have a rule of their own.

use rtrace_model::{AllConventions, is_named};

/// A shell keeps these for itself, and they say nothing that the working folder does not.
const NOISE: &str = "_ SHLVL OLDPWD";

/// These differ between any two CI jobs, or two terminals.
const OF_JOB: &str = "\
    PWD HOSTNAME INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID MEMORY_PRESSURE_* \
    GITHUB_* RUNNER_* ACTIONS_* ImageVersion GITEA_* FORGEJO_* \
    CI_JOB_* CI_PIPELINE_* CI_COMMIT_* CI_MERGE_REQUEST_* CI_OPEN_MERGE_REQUESTS CI_EXTERNAL_* CI_RUNNER_* \
    CI_NODE_* CI_CONCURRENT_* CI_PROJECT_* CI_REGISTRY* CI_REPOSITORY_URL CI_SERVER* CI_BUILD* CI_STEP_* \
    CI_WORKFLOW_* CI_DEPENDENCY_PROXY_* GITLAB_* \
    BUILD_ID BUILD_NUMBER BUILD_TAG BUILD_URL BUILD_DISPLAY_NAME JOB_NAME JOB_BASE_NAME JOB_*URL \
    NODE_NAME NODE_LABELS EXECUTOR_NUMBER \
    WORKSPACE WORKSPACE_TMP STAGE_NAME BRANCH_NAME BRANCH_IS_PRIMARY TAG_NAME CHANGE_ID CHANGE_URL CHANGE_TITLE CHANGE_AUTHOR* \
    CHANGE_BRANCH CHANGE_TARGET CHANGE_FORK RUN_*_URL JENKINS_* HUDSON_* \
    GIT_COMMIT GIT_PREVIOUS_* GIT_BRANCH GIT_LOCAL_BRANCH GIT_URL \
    CIRCLE_* BUILDKITE_* TRAVIS_* BITBUCKET_* DRONE_* CODEBUILD_* TEAMCITY_* SEMAPHORE_* CIRRUS_* APPVEYOR_* \
    BUILD_BUILD* BUILD_SOURCE* BUILD_REASON BUILD_REQUESTED* BUILD_VCS_NUMBER \
    AGENT_ID AGENT_NAME AGENT_MACHINENAME AGENT_JOB* AGENT_*DIRECTORY AGENT_VERSION \
    SYSTEM_JOB* SYSTEM_PLANID SYSTEM_TIMELINEID SYSTEM_TASK* SYSTEM_STAGE* SYSTEM_PHASE* SYSTEM_PULLREQUEST_* \
    SYSTEM_ACCESSTOKEN SYSTEM_PIPELINESTARTTIME \
    KUBERNETES_* TRACEPARENT TRACESTATE \
    SSH_* TMUX TMUX_PANE STY WINDOW WINDOWID TERM_SESSION_ID ITERM_* KITTY_* WT_SESSION VSCODE_* GPG_TTY \
    XDG_SESSION_* XDG_VTNR DBUS_SESSION_BUS_ADDRESS SUDO_* MAIL";

fn is_in(patterns: &str, name: &[u8]) -> bool {
    patterns.split_whitespace().any(|pattern| is_named(name, pattern))
}

pub fn is_noise(name: &[u8]) -> bool {
    is_in(NOISE, name)
}

pub fn is_of_job(name: &[u8]) -> bool {
    // These two only say that this is CI, which runners heed.
    is_in(OF_JOB, name) && !matches!(name, b"GITHUB_ACTIONS" | b"GITLAB_CI")
}

/// The loader, shells, runners and build tools put these names together as they run, or read them in
/// a process that no test inherits from.
pub fn is_of_tools(name: &[u8], conventions: AllConventions) -> bool {
    // A token for a registry says nothing of how tests run.
    conventions.each().any(|it| is_named(name, it.variables))
        && !rtrace_model::secrets::is_secret_name(name)
}
