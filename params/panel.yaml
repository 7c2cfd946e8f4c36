# 200 stocks over 300 days, generated. The target is the next day's return. docs/factors.md walks through it.
#   slow_value, fast_reversal    work throughout
#   stops_halfway                works in the first half only
#   size_proxy, industry_proxy   only stand in for size and industry
#   noise_*                      are noise; noise_by_date is the same for all stocks on a day
data: demo:panel
time: date
group: stock
relative: demean
controls: [size, industry]
