groups:
  - name: iosat
    rules:
      # A bad disk often moves from one kind of problem to another: saturated, then slow, then stalled. That must not
      # restart an alert's `for` timer. So each alert needs two things: its own kind of problem occurred recently, and
      # the device has had some problem of the same group for the whole `for` time. These two rules define the groups:
      # critical problems, and problems that delay programs.
      - record: iosat:broken
        expr: max without (kind, severity, mount) (iosat_problem{severity="critical"})
      - record: iosat:held_up
        expr: max without (kind, severity, mount) (iosat_problem{kind!~"degraded|outlier|full|filling|drive-health|retries|corrupt|slow-txg"})
      # A warning fires only if its kind was present for more than 25% of the time that the device had a problem, so
      # a single stray sample cannot trigger it.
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
          summary: "{{ $labels.device }} on {{ $labels.instance }} is not completing any I/O: it is stalled, frozen or suspended"
      - alert: DiskFailing
        expr: |
          max without (kind, severity, mount) (max_over_time(iosat_problem{kind=~"errors|gone|read-only"}[5m]))
          and iosat:broken
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} is failing requests, has disappeared, or has become read-only"
      - alert: DiskSaturated
        expr: |
          count_over_time(iosat:kind{kind="saturated"}[5m]) > ignoring (kind) count_over_time(iosat:held_up[5m]) / 4
          and iosat:held_up
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has high latency because too many requests are queued"
          culprit: >-
            {{ range $n, $each := printf "max by (name, unit, container) (max_over_time(iosat_problem_culprit{kind='saturated',instance=%q,device=%q}[1m]))" $labels.instance $labels.device | query }}
            {{- if $n }}; {{ end }}{{ or .Labels.name "a cgroup" }}{{ with or .Labels.container .Labels.unit }} in {{ . }}{{ end }}{{ end }}
      - alert: DiskSlow
        expr: |
          count_over_time(iosat:kind{kind="slow"}[5m]) > ignoring (kind) count_over_time(iosat:held_up[5m]) / 4
          and iosat:held_up
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has high latency even though its queue is short"
      - alert: DiskThrottled
        expr: |
          count_over_time(iosat:kind{kind="throttled"}[15m]) > ignoring (kind) count_over_time(iosat:held_up[15m]) / 4
          and iosat:held_up
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "A cgroup on {{ $labels.instance }} is throttled by its I/O limit on {{ $labels.device }}"
          culprit: >-
            {{ range $n, $each := printf "max by (name, unit, container) (max_over_time(iosat_problem_culprit{kind='throttled',instance=%q,device=%q}[1m]))" $labels.instance $labels.device | query }}
            {{- if $n }}; {{ end }}{{ or .Labels.name "a cgroup" }}{{ with or .Labels.container .Labels.unit }} in {{ . }}{{ end }}{{ end }}
      - alert: MemoryShort
        expr: |
          count_over_time(iosat:kind{kind="memory"}[5m]) > ignoring (kind) count_over_time(iosat:held_up[5m]) / 4
          and iosat:held_up
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Programs on {{ $labels.instance }} are waiting for a disk because memory is low (swapping or thrashing)"
          culprit: >-
            {{ range $n, $each := printf "max by (name, unit, container) (max_over_time(iosat_problem_culprit{kind='memory',instance=%q,device=%q}[1m]))" $labels.instance $labels.device | query }}
            {{- if $n }}; {{ end }}{{ or .Labels.name "a cgroup" }}{{ with or .Labels.container .Labels.unit }} in {{ . }}{{ end }}{{ end }}
      - alert: TasksBlocked
        expr: |
          count_over_time(iosat:kind{kind="blocked"}[5m]) > ignoring (kind) count_over_time(iosat:held_up[5m]) / 4
          and iosat:held_up
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Tasks on {{ $labels.instance }} are blocked on I/O, but no disk problem explains it"
      - alert: StorageDegraded
        expr: iosat_problem{kind="degraded"}
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has lost redundancy"
      - alert: DriveUnhealthy
        expr: max without (kind) (iosat_problem{kind=~"drive-health|retries"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} reports a fault of its own, or keeps rejecting commands"
      - alert: FilesystemCorrupt
        expr: iosat_problem{kind="corrupt"}
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.mount }} on {{ $labels.instance }} has damaged metadata"
      - alert: ZfsPoolBehind
        expr: iosat_problem{kind="slow-txg"}
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The ZFS pool {{ $labels.device }} on {{ $labels.instance }} cannot keep up with its writes"
      - alert: DiskOutlier
        expr: iosat_problem{kind="outlier"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} is consistently slower than disks with a similar workload"
      - alert: FilesystemFull
        expr: max without (kind) (iosat_problem{kind=~"full|filling"})
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.mount }} on {{ $labels.instance }} is out of space or inodes, or soon will be"
          culprit: >-
            {{ range $n, $each := printf "max by (name, unit, container) (max_over_time(iosat_problem_culprit{kind=~'full|filling',instance=%q,mount=%q}[1m]))" $labels.instance $labels.mount | query }}
            {{- if $n }}; {{ end }}{{ or .Labels.name "a cgroup" }}{{ with or .Labels.container .Labels.unit }} in {{ . }}{{ end }}{{ end }}

      # The three cases, in order:
      # 1. The exporter's last sample is old.
      # 2. The exporter is down, so its series has disappeared. Look for its last sample in the past day, but only while
      #    it is still a scrape target.
      # 3. The exporter never ran, so it can be recognised only by a job name that contains "iosat".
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
