-- Arguments: the size of a POST's body, and the number of routes to spread requests over.
function init(args)
  local size, routes = tonumber(args[1]), tonumber(args[2])
  if size > 0 then
    wrk.method, wrk.body = "POST", string.rep("x", size)
  end
  requests, turn = {wrk.format()}, 0
  for i = 1, routes do
    requests[i] = wrk.format(nil, "/r" .. (i - 1) .. wrk.path)
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local e = summary.errors
  io.write(string.format("\ntotals %d %d %d %d %d %d\n", summary.requests,
    e.connect + e.read + e.write + e.status + e.timeout, summary.bytes,
    summary.duration, latency:percentile(50), latency:percentile(99)))
end
