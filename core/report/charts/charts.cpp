#include "core/report/charts/charts.hpp"

#include "core/report/page_file.hpp"

namespace gpu_profile {

Json charts_data(const Summary& summary) {
  Json data = Json::object();
  data.get_ref<Json::object_t&>().reserve(5);  // an object copies its members whenever it grows
  data["steps"] = steps_chart(summary);
  data["idle"] = idle_chart(summary);
  data["memory"] = memory_chart(summary);
  data["roofline"] = roofline_chart(summary);
  make_printable(data);
  data["heat"] = heat_chart(summary);
  return data;
}

}  // namespace gpu_profile
