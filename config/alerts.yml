# Example alert rules for Prometheus. List this file under rule_files, and scrape monitor.listen as
# the job "pcmfm" at least every 30 s. The first group assumes that the link is always up. If yours
# comes in passes, silence that group between them.
groups:
  - name: pcmfm-link
    rules:
      - alert: PcmfmNoInput
        expr: pcmfm_input_state{state="streaming"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gets no samples{{ with $labels.input }} from {{ . }}{{ end }}"

      # These rules use rates and averages, because an intermittent link may look fine at one scrape.
      - alert: PcmfmNoLock
        expr: >
          rate(pcmfm_channel_locked_decisions_total[2m])
          / rate(pcmfm_channel_decisions_total[2m]) < 0.99
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.channel }} on {{ $labels.instance }} is in lock for
            {{ $value | humanizePercentage }} of its bits

      - alert: PcmfmNoFrames
        expr: >
          avg_over_time(pcmfm_frame_sync_state{state="search"}[2m]) > 0.5
          and ignoring (state) avg_over_time(pcmfm_channel_locked[2m]) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.channel }} on {{ $labels.instance }} is locked, but finds no frames"

      - alert: PcmfmNoTestPattern
        expr: avg_over_time(pcmfm_bert_locked[2m]) < 0.5 and avg_over_time(pcmfm_channel_locked[2m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.channel }} on {{ $labels.instance }} is locked, but finds no test pattern"

      # The bit error rate rises above 1e-5 just under 9 dB.
      - alert: PcmfmWeakSignal
        expr: avg_over_time(pcmfm_channel_ebn0_db[2m]) < 9
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.channel }} on {{ $labels.instance }} has an Eb/N0 of {{ $value | humanize }} dB"

      - alert: PcmfmBitErrors
        expr: rate(pcmfm_bert_errors_total[2m]) / rate(pcmfm_bert_comparisons_total[2m]) > 1e-5
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.channel }} on {{ $labels.instance }} has an error rate over 1e-5"

  - name: pcmfm-receiver
    rules:
      - alert: PcmfmDown
        expr: up{job="pcmfm"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "pcmfmd on {{ $labels.instance }} does not answer"

      - alert: PcmfmRestarting
        expr: resets(pcmfm_uptime_seconds[10m]) > 1
        labels: {severity: critical}
        annotations:
          summary: "pcmfmd on {{ $labels.instance }} starts again and again"

      - alert: PcmfmDroppingSamples
        expr: increase(pcmfm_input_dropped_samples_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot keep up, and has dropped samples"

      - alert: PcmfmLosingSamples
        expr: >
          increase(pcmfm_input_lost_in_transit_samples_total[5m])
          + increase(pcmfm_input_lost_in_radio_samples_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Samples were lost before they reached {{ $labels.instance }}"

      - alert: PcmfmOutputLosingData
        expr: pcmfm_output_failing == 1 or increase(pcmfm_output_dropped_bytes_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot deliver to {{ $labels.destination }}"

      - alert: PcmfmGpuFailed
        expr: pcmfm_channel_gpu_failed == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.channel }} on {{ $labels.instance }} has gone over to the CPU"

      - alert: PcmfmReloadFailed
        expr: pcmfm_reload_failed == 1
        labels: {severity: warning}
        annotations:
          summary: "The latest reload of {{ $labels.instance }} failed; pcmfm status says why"

      - alert: PcmfmHint
        expr: pcmfm_hint
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a hint about {{ $labels.cause }}; pcmfm status gives it"
