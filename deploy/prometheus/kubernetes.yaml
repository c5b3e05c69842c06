# For a Prometheus in the cluster that runs deploy/kubernetes. Merge it into prometheus.yml, and put
# alerts.yaml beside that, with secrets/ca.crt as telesym-ca.crt.
rule_files: [alerts.yaml]

scrape_configs:
  # The alerts select this name.
  - job_name: telesymd
    scheme: https
    tls_config:
      ca_file: telesym-ca.crt
      # Each pod is reached by its address, which the certificate does not have.
      server_name: telesymd.telesym.svc
    dns_sd_configs:
      - names: [telesymd-replicas.telesym.svc.cluster.local]
        type: A  # AAAA in an IPv6 cluster.
        port: 7434
