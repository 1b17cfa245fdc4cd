# Copy to .gitlab-ci.yml, and add a nightly schedule for each long-lived branch.
default:
  before_script:
    - ./ci/set-up # Installs your dependencies, and rtrace.

record:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  parallel: 4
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
  # Protected branches have caches of their own, unless the project's CI settings turn that off.
  cache:
    key: rtrace-$CI_COMMIT_REF_NAME
    paths: [.rtrace/index]
    policy: push

# Fetches the index once, so that every shard splits the tests in the same way.
index:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  before_script: []
  script:
    - mkdir -p .rtrace
  cache:
    key: rtrace-$CI_MERGE_REQUEST_TARGET_BRANCH_NAME
    paths: [.rtrace/index]
    policy: pull
  artifacts:
    paths: [.rtrace/]

select:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  needs: [index]
  parallel: 2
  script:
    - rtrace select --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" -- python -m pytest
