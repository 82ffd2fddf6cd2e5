# For .github/workflows/verbs.yml, on a runner that can start MPI jobs.
name: verbs
on: push
jobs:
  uses-verbs:
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v4
      # Build ./app here.
      - run: ibwrap doctor --build-only ./app
      - run: ibwrap --require verbs --junit ibwrap.xml mpirun --hostfile hosts -np 2 ./app
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: ibwrap
          path: ibwrap.xml
