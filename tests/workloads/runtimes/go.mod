module workloads

go 1.16
