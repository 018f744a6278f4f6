global:
  scrape_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: mycel
    # mycel token --bare > token
    authorization: { credentials_file: token }
    static_configs:
      - targets: ["127.0.0.1:8080"] # list every web replica
