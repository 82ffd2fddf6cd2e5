# For .gitlab-ci.yml, on a runner that can start MPI jobs.
uses-verbs:
  tags: [infiniband]
  script:
    - ibwrap doctor --build-only ./app
    - ibwrap --require verbs --junit ibwrap.xml mpirun --hostfile hosts -np 2 ./app
  artifacts:
    when: always
    reports:
      junit: ibwrap.xml
