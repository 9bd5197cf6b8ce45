module holdback.invalid/holdback.git/bench/gateway/traffic

go 1.22
