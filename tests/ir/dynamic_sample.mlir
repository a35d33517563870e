// Each dynamic op once. tests/ir/test_dynamic.py says what comes out.
func.func @main(%x: tensor<?x2xf32>, %n: tensor<i32>)
    -> (tensor<?xf32>, tensor<?x2xf32>, tensor<?x2xf32>, tensor<?x2xf32>, tensor<?x?xf32>, tensor<1x?x1xf32>) {
  %one = stablehlo.constant dense<1> : tensor<1xi32>
  %two = stablehlo.constant dense<2> : tensor<1xi32>
  %nought = stablehlo.constant dense<0> : tensor<1xi32>
  %zeros = stablehlo.constant dense<0> : tensor<2xi32>
  %ones = stablehlo.constant dense<1> : tensor<2xi32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %size = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x2xf32>) -> tensor<i32>
  %rows = stablehlo.reshape %size : (tensor<i32>) -> tensor<1xi32>
  %shape = stablehlo.concatenate %rows, %two, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %unit = stablehlo.constant dense<1> : tensor<i32>
  %product = stablehlo.reduce(%shape init: %unit) applies stablehlo.multiply across dimensions = [0] : (tensor<2xi32>, tensor<i32>) -> tensor<i32>
  %count = stablehlo.reshape %product : (tensor<i32>) -> tensor<1xi32>
  %flat = stablehlo.dynamic_reshape %x, %count : (tensor<?x2xf32>, tensor<1xi32>) -> tensor<?xf32>

  %iota = stablehlo.dynamic_iota %rows, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
  %wide = stablehlo.dynamic_broadcast_in_dim %iota, %shape, dims = [0] : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x2xf32>
  %sum = func.call @add(%x, %wide) : (tensor<?x2xf32>, tensor<?x2xf32>) -> tensor<?x2xf32>

  %amount = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
  %low = stablehlo.concatenate %amount, %nought, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %padded = stablehlo.dynamic_pad %x, %zero, %low, %zeros, %zeros : (tensor<?x2xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<?x2xf32>
  %tail = stablehlo.real_dynamic_slice %x, %low, %shape, %ones : (tensor<?x2xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<?x2xf32>

  %sizes = stablehlo.concatenate %rows, %one, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %column = "stablehlo.dynamic_gather"(%x, %one, %sizes) {dimension_numbers = #stablehlo.gather<offset_dims = [0, 1], start_index_map = [1]>} : (tensor<?x2xf32>, tensor<1xi32>, tensor<2xi32>) -> tensor<?x?xf32>

  %line = stablehlo.concatenate %one, %count, %one, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
  %signal = stablehlo.dynamic_reshape %x, %line : (tensor<?x2xf32>, tensor<3xi32>) -> tensor<1x?x1xf32>
  %kernel = stablehlo.constant dense<1.0> : tensor<2x1x1xf32>
  %padding = stablehlo.reshape %low : (tensor<2xi32>) -> tensor<1x2xi32>
  %pairs = stablehlo.dynamic_conv(%signal, %kernel, %padding) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} : (tensor<1x?x1xf32>, tensor<2x1x1xf32>, tensor<1x2xi32>) -> tensor<1x?x1xf32>
  return %flat, %sum, %padded, %tail, %column, %pairs : tensor<?xf32>, tensor<?x2xf32>, tensor<?x2xf32>, tensor<?x2xf32>, tensor<?x?xf32>, tensor<1x?x1xf32>
}

func.func private @add(%a: tensor<?x2xf32>, %b: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %sum = chlo.broadcast_add %a, %b : (tensor<?x2xf32>, tensor<?x2xf32>) -> tensor<?x2xf32>
  return %sum : tensor<?x2xf32>
}
