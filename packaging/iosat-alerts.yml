groups:
  - name: iosat
    rules:
      - alert: DiskStalled
        expr: iosat_device_state{state="stalled"} == 1
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has requests outstanding and completes none"
      - alert: DiskSaturated
        expr: iosat_device_state{state="saturated"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} waits a multiple of its baseline because requests queue"
      - alert: DiskSlow
        expr: iosat_device_state{state="slow"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} waits a multiple of its baseline with no queue"
      - alert: DiskThrottled
        expr: iosat_device_state{state="throttled"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "A cgroup on {{ $labels.instance }} is held at its limit on {{ $labels.device }}"
      - alert: IosatStale
        expr: time() - iosat_last_sample_timestamp_seconds > 120
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "iosat on {{ $labels.instance }} has stopped sampling, or cannot write its textfile"
