-- Arguments: the size of a POST's body, the number of routes to spread requests over, the size
-- of the body's chunks, and the mean pause in ms. A file named tokens has values for Authorization.
function init(args)
  local size, routes, chunk = tonumber(args[1]), tonumber(args[2]), tonumber(args[3])
  local pause = tonumber(args[4])
  if pause > 0 then
    delay = function() return math.random(pause / 2, pause * 3 / 2) end
  end
  if chunk > 0 then
    wrk.method, wrk.headers["Transfer-Encoding"] = "POST", "chunked"
  elseif size > 0 then
    wrk.method, wrk.body = "POST", string.rep("x", size)
  end
  requests, turn = {wrk.format()}, 0
  if chunk > 0 then
    local one = string.format("%x\r\n", chunk) .. string.rep("x", chunk) .. "\r\n"
    requests[1] = requests[1] .. string.rep(one, size / chunk) .. "0\r\n\r\n"
  end
  local tokens = io.open("tokens")
  if tokens then
    requests = {}
    for token in tokens:lines() do
      wrk.headers["Authorization"] = token
      requests[#requests + 1] = wrk.format()
    end
  end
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
