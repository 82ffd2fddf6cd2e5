<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="ibwrap" tests="8" failures="1" errors="0" skipped="0" time="192.000">
  <testsuite name="ibwrap" tests="8" failures="1" errors="0" skipped="0" time="192.000">
    <testcase classname="ibwrap.app" name="job" time="192.000">
      <failure type="fallback" message="2 of 9 nodes sent MPI traffic over Ethernet instead of verbs">  why   n[7-8]: mlx4_0:1 has a link, but no subnet manager has brought it up (INIT, LinkUp)&#xA;  fix   ask the administrator to start the subnet manager (opensm, or the switch&#39;s own)&#xA;</failure>
    </testcase>
    <testcase classname="ibwrap.app" name="n1" time="0">
      <system-out>verbs: 5.6 GiB over verbs</system-out>
    </testcase>
    <testcase classname="ibwrap.app" name="n2" time="0">
      <system-out>verbs: 5.6 GiB over verbs</system-out>
    </testcase>
    <testcase classname="ibwrap.app" name="n3" time="0">
      <system-out>verbs: 5.6 GiB over verbs</system-out>
    </testcase>
    <testcase classname="ibwrap.app" name="n4" time="0">
      <system-out>verbs: 5.6 GiB over verbs</system-out>
    </testcase>
    <testcase classname="ibwrap.app" name="n5" time="0">
      <system-out>verbs: 5.6 GiB over verbs</system-out>
    </testcase>
    <testcase classname="ibwrap.app" name="n6" time="0">
      <system-out>verbs: 5.6 GiB over verbs</system-out>
    </testcase>
    <testcase classname="ibwrap.app" name="n9" time="0">
      <system-out>verbs: 5.6 GiB over verbs</system-out>
    </testcase>
  </testsuite>
</testsuites>
