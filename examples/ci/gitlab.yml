# Copy to .gitlab-ci.yml, and add a nightly schedule for each long-lived branch.
default:
  before_script:
    - ./ci/set-up # Installs your dependencies, and rtrace.

record:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  parallel: 4
  allow_failure: true # Only a pipeline that succeeds offers its artefacts.
  script:
    - rtrace run --index "shards/$CI_NODE_INDEX.index" --affected --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" -- python -m pytest
  artifacts:
    when: always # Failed tests are worth recording too.
    paths: [shards/]

merge:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: always
  needs: [record]
  script:
    - rtrace merge shards/*.index -o .rtrace/index
  # A cache of a protected branch would not reach merge requests.
  artifacts:
    paths: [.rtrace/index]

# Fetches the index once, so that every shard splits the tests in the same way.
index:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  before_script: []
  script:
    - rm -rf .rtrace && mkdir .rtrace
    # With no index, every test runs.
    - >-
      curl --fail --location --header "JOB-TOKEN: $CI_JOB_TOKEN" --output index.zip
      "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/jobs/artifacts/${CI_MERGE_REQUEST_TARGET_BRANCH_NAME//\//%2F}/download?job=merge&search_recent_successful_pipelines=true"
      && unzip index.zip .rtrace/index || true
  artifacts:
    paths: [.rtrace/]

select:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  needs: [index]
  parallel: 2
  script:
    - rtrace select --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" -- python -m pytest
