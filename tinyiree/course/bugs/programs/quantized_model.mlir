// The first layer of a quantized network. It mixes the 3 colours of each pixel into 8 features.
!image = tensor<1x128x128x3x!quant.uniform<u8:f32, 0.0078125:128>>
!filter = tensor<1x1x3x8x!quant.uniform<u8:f32, 0.015625>>
!features = tensor<1x128x128x8x!quant.uniform<u8:f32, 0.0625:128>>
func.func @main(%image: !image, %filter: !filter) -> !features {
  %y = stablehlo.convolution(%image, %filter)
    dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (!image, !filter) -> !features
  return %y : !features
}
