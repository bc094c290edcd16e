groups:
  - name: iosat
    rules:
      # A sick disk moves between kinds of problem: saturated, then slow, then stalled. So an alert's `for` counts how
      # long the device has had any problem of a family, and its name says which kind it has had lately.
      - record: iosat:broken
        expr: max without (kind, severity, mount) (iosat_problem{severity="critical"})
      - record: iosat:held_up
        expr: max without (kind, severity, mount) (iosat_problem{kind!~"degraded|outlier|full|filling"})
      # A warning's kind must make up a quarter of that time, so that one stray sample names no alert.
      - record: iosat:kind
        expr: max without (severity, mount) (iosat_problem)

      - alert: DiskStalled
        expr: |
          max without (kind, severity, mount) (max_over_time(iosat_problem{kind=~"stalled|frozen|suspended"}[5m]))
          and iosat:broken
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} completes nothing: it is stalled, frozen or suspended"
      - alert: DiskFailing
        expr: |
          max without (kind, severity, mount) (max_over_time(iosat_problem{kind=~"errors|gone|read-only"}[5m]))
          and iosat:broken
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} fails requests, is gone, or has turned read-only"
      - alert: DiskSaturated
        expr: |
          count_over_time(iosat:kind{kind="saturated"}[5m]) > ignoring (kind) count_over_time(iosat:held_up[5m]) / 4
          and iosat:held_up
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} waits far longer than it should because requests queue"
      - alert: DiskSlow
        expr: |
          count_over_time(iosat:kind{kind="slow"}[5m]) > ignoring (kind) count_over_time(iosat:held_up[5m]) / 4
          and iosat:held_up
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} waits far longer than it should with no queue"
      - alert: DiskThrottled
        expr: |
          count_over_time(iosat:kind{kind="throttled"}[15m]) > ignoring (kind) count_over_time(iosat:held_up[15m]) / 4
          and iosat:held_up
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "A cgroup on {{ $labels.instance }} is held at its limit on {{ $labels.device }}"
      - alert: MemoryShort
        expr: |
          count_over_time(iosat:kind{kind="memory"}[5m]) > ignoring (kind) count_over_time(iosat:held_up[5m]) / 4
          and iosat:held_up
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Programs on {{ $labels.instance }} wait for a disk because they swap or thrash"
      - alert: TasksBlocked
        expr: |
          count_over_time(iosat:kind{kind="blocked"}[5m]) > ignoring (kind) count_over_time(iosat:held_up[5m]) / 4
          and iosat:held_up
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Tasks on {{ $labels.instance }} stay blocked on I/O, and no disk explains it"
      - alert: StorageDegraded
        expr: iosat_problem{kind="degraded"}
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has lost redundancy"
      - alert: DiskOutlier
        expr: iosat_problem{kind="outlier"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has long been slower than disks that do the same work"
      - alert: FilesystemFull
        expr: max without (kind) (iosat_problem{kind=~"full|filling"})
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.mount }} on {{ $labels.instance }} is out of space or inodes, or soon will be"

      # A dead exporter has no series to be old, so its last sample is looked for in the past day, for as long as it is
      # still a target. One that never ran is known only by the name of its job.
      - alert: IosatStale
        expr: |
          time() - iosat_last_sample_timestamp_seconds > 120
          or (time() - max_over_time(iosat_last_sample_timestamp_seconds[1d]) > 120 and on (job, instance) up)
          or on (job, instance) (up{job=~".*iosat.*"} == 0)
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "iosat on {{ $labels.instance }} is down, has stopped sampling, or cannot write its textfile"
